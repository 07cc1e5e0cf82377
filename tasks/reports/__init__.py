"""What people read: the bulletin, the index, artifacts and charts."""
