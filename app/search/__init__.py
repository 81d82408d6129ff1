"""From a picture or marked images to ranked results."""
