"""What a study wants computed: its stages, their versions, its series, and the work to do."""
