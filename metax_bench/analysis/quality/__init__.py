"""From saved replies to answers, verdicts and accuracy."""
