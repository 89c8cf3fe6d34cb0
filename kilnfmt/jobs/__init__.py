"""Every public function, with all that only it needs. Jobs return values, and print nothing."""
