"""Drivers. SQLAlchemy imports its dialects and theirs by name, when it is given a URL."""

import ssl
from datetime import datetime
from decimal import Decimal

from sqlalchemy import JSON, Numeric, String, create_engine, select, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from . import ENV, failure


def _orders(url, is_secure, **options):
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = ENV["SCRATCH"]
        id: Mapped[int] = mapped_column(primary_key=True)
        name: Mapped[str] = mapped_column(String(40), unique=True)
        total: Mapped[Decimal] = mapped_column(Numeric(10, 2))
        placed: Mapped[datetime]
        details = mapped_column(JSON)

    def order(number):
        placed = datetime(2027, 1, 2, 3, 4, number % 60)
        return Order(name=f"Zoë {number}", total=Decimal(number) / 4, placed=placed, details={"items": [number]})

    engine = create_engine(url, connect_args=options, pool_pre_ping=True)
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add_all(map(order, range(200)))
        session.commit()
        session.add(order(1))
        duplicate = failure(session.commit)
        session.rollback()
        found = session.scalars(select(Order).order_by(Order.total.desc())).all()
        rows = [len(found), *(repr((row.name, row.total, row.placed, row.details)) for row in found[:2])]
        secure = bool(session.execute(text(is_secure)).one()[-1])
    Base.metadata.drop_all(engine)
    return [rows, duplicate, secure]


def sqlalchemy_pg8000():
    url = ENV["POSTGRES_URL"].replace("postgres://", "postgresql+pg8000://")
    is_secure = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    return [
        _orders(url, is_secure, ssl_context=False),
        _orders(url, is_secure, ssl_context=ssl.create_default_context(cadata=ENV["CA_PEM"])),
        failure(create_engine(url.replace("hunter2", "wrong")).connect),
    ]


def sqlalchemy_pymysql():
    url, is_secure = ENV["MYSQL_URL"].replace("mysql://", "mysql+pymysql://"), "SHOW STATUS LIKE 'Ssl_cipher'"
    return [_orders(url, is_secure, ssl_disabled=True), _orders(url, is_secure, ssl=ssl.create_default_context())]
