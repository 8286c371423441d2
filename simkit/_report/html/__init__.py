"""The pages: the report of a study, and the index of a folder of studies."""
