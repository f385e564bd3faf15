import os
import tempfile

ENV = os.environ
ORIGINS = [ENV["HTTP_ORIGIN"], ENV["HTTPS_ORIGIN"]]
CLOSED = f"http://127.0.0.1:{ENV['CLOSED_PORT']}"
WRONG_NAME = ENV["HTTPS_ORIGIN"].replace("127.0.0.1", "localhost")


def failure(function, *args, **kwargs):
    """The class of what it raises."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    raise AssertionError(f"{function} raised nothing")


async def async_failure(awaitable):
    try:
        await awaitable
    except Exception as error:
        return type(error).__name__
    raise AssertionError(f"{awaitable} raised nothing")


def ca_file():
    with tempfile.NamedTemporaryFile("w", suffix=".pem", delete=False) as file:
        file.write(ENV["CA_PEM"])
    return file.name


def echoed(request, *headers):
    """Of what `/echo` saw, that which is the client's to choose."""
    return [request["method"], request["path"], request["body"], [request["headers"].get(name) for name in headers]]
