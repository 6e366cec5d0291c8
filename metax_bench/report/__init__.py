"""A summary as a document, and that document as Markdown, HTML and console output."""
