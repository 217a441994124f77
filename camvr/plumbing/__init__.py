"""What any program needs: files, settings, errors, tables, pages, processes, the Hub and an endpoint's client."""
