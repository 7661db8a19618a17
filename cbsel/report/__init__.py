"""Pages and leaderboards from what a run saves. Nothing here can train."""
