"""What every layer needs: errors, files, caching, compilation and parallel work."""
