"""What a Kiln project is made of: its files, their fields and names, and what Kiln loads."""
