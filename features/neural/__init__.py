"""The `neural` feature set: a pretrained embedding, by default DINOv2 (Oquab et al., 2024)."""
