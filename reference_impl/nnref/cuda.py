"""What a program asks before it chooses its device."""


def is_available() -> bool:
    return False
