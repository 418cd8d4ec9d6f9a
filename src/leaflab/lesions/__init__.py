"""The image stages of ATRLeNet's paper: the HAFLAF-KF filter, the lesion detector, Soft-NMS."""
