"""What the page's explorer shows: which turns, with their scores, pictures and 3D models."""
