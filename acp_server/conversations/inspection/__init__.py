"""`sessions inspect`: a conversation's log as one page. Start at `timeline.py`. Pure."""
