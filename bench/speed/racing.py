"""Two lost updates, as code that knows of no tool."""

SCHEMA = "CREATE TABLE shows (id int PRIMARY KEY, seats int); INSERT INTO shows VALUES (1, 1000)"
SEATS = 1000


class Counter:
    def __init__(self) -> None:
        self.value = 0

    def increment(self) -> None:
        seen = self.value
        self.value = seen + 1


def sell(url: str, lock: str = "") -> None:
    import psycopg2

    db = psycopg2.connect(url)
    try:
        with db, db.cursor() as cursor:
            cursor.execute("SELECT seats FROM shows WHERE id = 1" + lock)
            (left,) = cursor.fetchone()
            cursor.execute("UPDATE shows SET seats = %s WHERE id = 1", [left - 1])
    finally:
        db.close()


def seats_after(url: str, statement: str = "") -> int:
    import psycopg2

    db = psycopg2.connect(url)
    try:
        with db, db.cursor() as cursor:
            cursor.execute(f"{statement}; SELECT seats FROM shows" if statement else "SELECT seats FROM shows")
            return int(cursor.fetchone()[0])
    finally:
        db.close()
