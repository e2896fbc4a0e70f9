"""The API's replies, as text."""
