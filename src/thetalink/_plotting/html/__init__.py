"""The HTML report and the notebook preview."""
