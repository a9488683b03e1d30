"""A Flask handler for a billing provider's webhooks. It imports nothing of elsewhen."""

from flask import Flask, abort, request

SCHEMA = "CREATE TABLE subscriptions (id TEXT PRIMARY KEY, status TEXT, version INTEGER)"
LAST_TO_ARRIVE_WINS = """
    INSERT INTO subscriptions VALUES (:id, :status, :version)
    ON CONFLICT (id) DO UPDATE SET status = excluded.status, version = excluded.version
"""
NEWEST_WINS = LAST_TO_ARRIVE_WINS + "WHERE excluded.version > version"


def create_app(db, upsert):
    app = Flask(__name__)

    @app.post("/webhooks")
    def receive_webhook():
        if request.json["type"].startswith("subscription."):
            with db:
                db.execute(upsert, request.json["data"])
        return "", 204

    @app.get("/subscriptions/<subscription>")
    def get_status(subscription):
        row = db.execute("SELECT status FROM subscriptions WHERE id = ?", [subscription]).fetchone()
        return row[0] if row else abort(404)

    return app
