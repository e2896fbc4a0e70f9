import secrets

SECRET_BITS = 128


def secret_seed() -> int:
    """The default wherever an entrant who repeated the draw would learn what is hidden."""
    return secrets.randbits(SECRET_BITS)
