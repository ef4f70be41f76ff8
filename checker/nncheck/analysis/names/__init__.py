"""What names stand for: scopes, imports across a project, and annotations."""
