"""Better descriptions as a reviewable overlay, and the measurements that show if they help."""
