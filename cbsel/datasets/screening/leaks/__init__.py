"""The leak audit. No test can know when a value became known, so it only puts the right columns before the user."""
