"""From a recipe and an image to a restoration."""
