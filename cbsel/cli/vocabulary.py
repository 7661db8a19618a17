"""The verbs and the exit statuses, apart from the code behind them, which is slow to import."""

VERBS = ("predict", "apply", "check", "explain", "replay", "compare", "list", "cache")
DONE, FAILED, MISTAKE, PARTIAL = 0, 1, 2, 3
