# CatBoost scores each list.
{}
