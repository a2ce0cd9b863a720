"""Numbered cases that judge a client or a broker, and the frame that runs and reports them."""
