"""Each module adds its pages to the site as it is imported."""
