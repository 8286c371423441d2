"""What a study wants computed: its components, their versions, its series and their work."""
