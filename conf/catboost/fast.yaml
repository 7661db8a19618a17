# Small, quick models. These are the Python defaults too, listed in docs/config.md.
{}
