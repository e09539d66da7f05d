"""The demo's servers. Their data is made up, and lives in memory."""
