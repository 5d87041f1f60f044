"""Records, events and documents. Their encoded field names are stored formats: never change one."""
