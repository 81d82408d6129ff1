"""The service: stores pictures, trains on their labels and answers searches."""
