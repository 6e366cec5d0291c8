"""What a level of load sends, from this process or from workers."""
