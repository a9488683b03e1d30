"""A small FastAPI app with a race. The README tests it."""

import os
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, sessionmaker

SessionLocal = sessionmaker(create_engine(os.environ.get("DATABASE_URL", "sqlite:///tickets.db")))
app = FastAPI()


class Base(DeclarativeBase):
    pass


class Show(Base):
    __tablename__ = "shows"

    id: Mapped[int] = mapped_column(primary_key=True)
    seats: Mapped[int]


def session():
    with SessionLocal() as db:
        yield db


@app.post("/shows/{number}/buy")
def buy(number: int, db: Annotated[Session, Depends(session)]):
    show = db.get(Show, number)
    if show.seats == 0:
        raise HTTPException(409, "sold out")
    show.seats -= 1
    db.commit()
