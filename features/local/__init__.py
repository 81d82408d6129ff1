"""Local features: keypoints that find the same picture, or the same object, in another."""
