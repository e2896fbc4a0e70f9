from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """`email` is set only once its owner has confirmed it."""

    is_organizer = models.BooleanField(default=False, help_text="May be named as a challenge's organizer.")
    language = models.CharField(max_length=10, default="en", help_text="Of the mail that they get.")


class Token(models.Model):
    """Only a hash is kept, so a copy of the database opens no account."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    sha256 = models.CharField(max_length=64, unique=True)
    first_characters = models.CharField(max_length=8)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name
