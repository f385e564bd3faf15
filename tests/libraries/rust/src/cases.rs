//! The cases, which the system tests also run natively. Only `secure` differs: there it is rustls, and here the host.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind, Read, Result, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

type Env = BTreeMap<String, String>;

/// Returns JSON.
pub fn run<S: Read + Write>(case: &str, env: &Env, secure: impl Fn(TcpStream, &str) -> Result<S>) -> Result<String> {
    let seen = match case {
        "std_net" => std_net(env)?,
        "tls" => tls(env, secure)?,
        _ => panic!("there is no case {case}"),
    };
    Ok(format!("{seen:?}"))
}

fn connect(env: &Env, port: &str) -> Result<TcpStream> {
    TcpStream::connect(format!("localhost:{}", env[port]))
}

fn std_net(env: &Env) -> Result<Vec<String>> {
    let address = connect(env, "ECHO_PORT")?.peer_addr()?;
    let mut stream = TcpStream::connect_timeout(&address, Duration::from_secs(30))?;
    stream.set_nodelay(true)?;
    stream.set_ttl(32)?;

    stream.set_nonblocking(true)?;
    let at_once = stream.read(&mut [0]).map_err(|error| error.kind());
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(Duration::from_millis(50)))?;
    let timed_out =
        stream.read(&mut [0]).is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut));
    stream.set_read_timeout(None)?;

    stream.write_all("héllo".as_bytes())?;
    stream.shutdown(Shutdown::Write)?;
    let refused = connect(env, "CLOSED_PORT").map(drop).map_err(|error| error.kind());
    Ok(vec![
        format!("{address} {} {at_once:?} {timed_out} {refused:?}", stream.ttl()?),
        std::io::read_to_string(stream)?,
    ])
}

fn tls<S: Read + Write>(env: &Env, secure: impl Fn(TcpStream, &str) -> Result<S>) -> Result<Vec<String>> {
    let mut echo = secure(connect(env, "ECHO_TLS_PORT")?, "127.0.0.1")?;
    let mut codes = converse(&mut echo, &["250 echo\r\n"])?;
    let misnamed = secure(connect(env, "ECHO_TLS_PORT")?, "localhost").map(drop).map_err(|error| error.kind());

    let mut mail = connect(env, "SMTP_PORT")?;
    codes.extend(converse(&mut mail, &["", "EHLO test\r\n", "STARTTLS\r\n"])?);
    let to = format!("RCPT TO:<{}@example.com>\r\n", env["SCRATCH"]);
    let commands = ["EHLO test\r\n", "MAIL FROM:<a@example.com>\r\n", &to, "DATA\r\n", "hello\r\n.\r\n", "QUIT\r\n"];
    codes.extend(converse(&mut secure(mail, "127.0.0.1")?, &commands)?);
    Ok(vec![codes.join(" "), format!("{misnamed:?}")])
}

/// The code of the SMTP reply to each command.
fn converse(stream: &mut (impl Read + Write), commands: &[&str]) -> Result<Vec<String>> {
    let ask = |command: &&str| {
        stream.write_all(command.as_bytes())?;
        let mut lines = BufReader::new(&mut *stream).lines();
        let last = lines.find(|line| !line.as_ref().is_ok_and(|line| line[3..].starts_with('-')));
        Ok(last.ok_or(ErrorKind::UnexpectedEof)??[..3].to_owned())
    };
    commands.iter().map(ask).collect()
}
