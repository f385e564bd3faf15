"""A package with a data file, whose libraries are imported only inside functions."""


def greeting(name: str) -> str:
    from importlib.resources import files

    import jinja2

    return jinja2.Template(files(__name__).joinpath("greeting.txt").read_text(), autoescape=True).render(name=name)


def fetch(url: str) -> str:
    import requests

    reply = requests.post(url, json={"a": 1}, timeout=60)
    return f"{reply.status_code} {reply.text} {reply.cookies.get('seen')}"
