"""`--vis tight`: choosing the partition for the sake of visibility."""
