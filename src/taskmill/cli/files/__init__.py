"""Reading the files that users name: jobs, and the items of a batch."""
