"""Making environments, converting their spaces, and stepping many at once."""
