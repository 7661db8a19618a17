"""No driver is installed for these URLs, so nothing is ever connected to."""

import os
from pathlib import Path

import pytest
import yaml

from cbsel.cli.passwords import safe_yaml, withheld_url, withhold_passwords
from cbsel.core.passwords import safe_url
from cbsel.tuning import storage

STUDY = ("selector=rfe", "tune=grid", "evaluation=none")
URL = "nodriver://me:hunter2@127.0.0.1/db"
URLS = [
    URL,
    "nodriver://me@corp:hunter2@127.0.0.1/db",
    "nodriver://me:a@hunter2@127.0.0.1/db",
    "nodriver://me:a@b/c?hunter2@127.0.0.1/db",
    "nodriver://me:a,hunter2@127.0.0.1/db",
    "nodriver://me:it's${hunter2@127.0.0.1/db",
    "nodriver://127.0.0.1/db?passwd=hunter2&sslmode=require",
    "nodriver:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2",
    "nodriver:///?odbc_connect=UID=me;PWD=hunter2",
    "nodriver://127.0.0.1/db;PWD=hunter2",
    "nodriver://me:hunter2/db",
    "nodriver:/me:hunter2@127.0.0.1/db",
    "host=127.0.0.1 password=hunter2",
]


def leaks(*texts):
    saved = [path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()]
    return any(b"hunter2" in content for content in saved) or "hunter2" in "".join(texts)


@pytest.mark.parametrize("url", URLS)
def test_a_password_in_any_form_is_withheld_and_still_reaches_the_job(url, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (word,) = withhold_passwords([f"tune.storage={url}"])
    assert "hunter2" not in word
    assert withheld_url(word.removeprefix("tune.storage=").strip("'")) == url


@pytest.mark.parametrize("url", URLS)
def test_a_drivers_error_shows_no_password(url, monkeypatch, tmp_path):
    def refuse(url, *_):
        raise RuntimeError(f"Cannot reach {url}")

    monkeypatch.setattr(storage, "_open_database", refuse)
    with pytest.raises(ValueError, match="cannot be opened") as raised:
        storage.StoredStudies(
            storage.Destination(tmp_path / "study.log", url), "s", ["minimize"], {"settings": {}}, "rmse"
        )
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("url", [*URLS, f"nodriver:///?odbc_connect={'A long name ' * 9};PWD=hunter2"])
def test_a_printed_config_shows_no_password(url):
    printed = safe_yaml(yaml.safe_dump({"tune": {"storage": url, "study_name": "a"}}))
    assert "hunter2" not in printed and yaml.safe_load(printed)["tune"]["study_name"] == "a"


def test_text_without_a_password_stays_as_typed():
    words = [
        "tune.storage=sqlite:///a@b/year=2020/s.db,null,nodriver://me@127.0.0.1/db?sslmode=require",
        "tune.storage=${oc.env:URL}",
        "dataset.target=scheme://a:b@c?d=e",
    ]
    assert withhold_passwords(words) == words
    assert safe_url(URLS[6]).text == "nodriver://127.0.0.1/db?passwd=***&sslmode=require"


def test_each_job_gets_its_own_url_and_no_file_does_even_midway(run, monkeypatch):
    seen = []

    def refuse(url, *_):
        seen.append((url, leaks()))
        raise RuntimeError("Refused")

    monkeypatch.setattr(storage, "_open_database", refuse)
    monkeypatch.setenv("PLACE", "db")
    typed = [URLS[4], URLS[5], URL.replace("/db", "/${oc.env:PLACE}"), URLS[-2]]
    ran = run("-m", *STUDY, f"tune.storage={','.join(typed[:3])}", status=1)
    alone = run(*STUDY, f"tune.storage={typed[3]}", status=2)
    assert seen == [(url, False) for url in (URLS[4], URLS[5], URL, URLS[-2])]
    assert not leaks(ran.out, ran.err, alone.err)


@pytest.mark.parametrize(
    "words",
    [
        f"tune.storage {URL}",
        f"selector.storage={URL}",
        f"dataset.path={URL}",
        f"-m tune.storage={URL} selector=a,b",
    ],
)
def test_a_typo_shows_no_password(run, words):
    assert not leaks(run(*words.split(), status=2).err)


def test_a_password_in_an_experiment_file_stays_there(run, monkeypatch):
    path = Path("mine/experiment/stored.yaml")
    path.parent.mkdir(parents=True)
    path.write_text(f"# @package _global_\ntune:\n  storage: {URL}\n", encoding="utf-8")
    words, seen = ("--config-dir", "mine", "+experiment=stored", *STUDY), []

    def interrupt(url, *_):
        seen.append((url, leaks()))
        raise KeyboardInterrupt

    monkeypatch.setattr(storage, "_open_database", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run("-m", *words)
    printed = run(*words, "--cfg", "job").out
    assert seen == [(URL, False)] and "me:***@" in printed and not leaks(printed)
