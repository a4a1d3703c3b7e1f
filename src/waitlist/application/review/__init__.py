"""What the transplant team sees: worklists, candidates, monitoring, and their pages."""
