# The model that scores a feature set, listed in docs/config.md.
{}
