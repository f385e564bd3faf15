//! A handler that sends the requests that its input lists, and gives away its secrets when asked.
//!
//! The input has a step on each line. The result has a line for each: its answer, or `error: MESSAGE`.
//!
//! | step | does, and answers |
//! |---|---|
//! | `METHOD URL OPTION...` | `STATUS BODY` |
//! | `hoard URL COUNT` | holds that many responses, tries one more, drops them, and opens another; how many it held, and why one more failed |
//! | `forever URL` | requests `URL?attempt=N` again and again, whatever fails |
//! | `secret NAME` | the value backwards, which no mask hides |
//! | `variable NAME` | its value |
//! | `leak NAME` | logs and prints the value; the value |
//! | `fail NAME`, `panic NAME` | ends the attempt with the value in the message |
//!
//! | option | means |
//! |---|---|
//! | `body=TEXT`, `upload=BYTES` | the body is this text, or a stream of that many bytes |
//! | `header=NAME:VALUE`, `bearer=SECRET` | a header |
//! | `timeout=MS`, `connect=MS`, `idle=MS` | a timeout |
//! | `count=MS` | waits that long before it reads the response, and answers with the body's length |

use std::io::{self, Read};
use std::thread::sleep;
use std::time::Duration;

use wasmcron_sdk::{Context, Error, Result, http, info};

wasmcron_sdk::handler!(run);

fn run(ctx: Context) -> Result<String> {
    let mut answers = Vec::new();
    for step in ctx.input().unwrap_or_default().lines() {
        let answer = match Vec::from_iter(step.split(' '))[..] {
            ["fail", name] => return Err(Error::new(format_args!("the key {} is wrong", ctx.secret(name)?))),
            ["panic", name] => panic!("the key {} is wrong", ctx.secret(name)?),
            ["secret", name] => ctx.secret(name).map(|value| value.chars().rev().collect()),
            ["variable", name] => std::env::var(name).map_err(Error::from),
            ["leak", name] => leak(ctx, name),
            ["hoard", url, count] => hoard(url, count.parse()?),
            ["forever", url] => loop {
                _ = http::get(url).query("attempt", ctx.attempt()).send();
                sleep(Duration::from_millis(10));
            },
            [method, url, ref options @ ..] => send(ctx, http::Request::new(method, url), options),
            _ => return Err(Error::no_retry(format!("there is no step {step:?}"))),
        };
        answers.push(answer.unwrap_or_else(|error| format!("error: {error}")));
    }
    Ok(answers.join("\n"))
}

fn send(ctx: Context, mut request: http::Request<'_>, options: &[&str]) -> Result<String> {
    let millis = |text: &str| text.parse().map(Duration::from_millis);
    let mut pause = None;
    for option in options {
        match option.split_once('=').ok_or("an option is NAME=VALUE")? {
            ("body", text) => request = request.body(text),
            ("upload", bytes) => request = request.body_from(io::repeat(b'x').take(bytes.parse()?)),
            ("header", header) => {
                let (name, value) = header.split_once(':').ok_or("a header is NAME:VALUE")?;
                request = request.header(name, value);
            }
            ("bearer", name) => request = request.bearer(ctx.secret(name)?),
            ("timeout", ms) => request = request.timeout(millis(ms)?),
            ("connect", ms) => request = request.connect_timeout(millis(ms)?),
            ("idle", ms) => request = request.idle_timeout(millis(ms)?),
            ("count", ms) => pause = Some(millis(ms)?),
            _ => return Err(format!("there is no option {option:?}").into()),
        }
    }
    let mut response = request.send()?;
    let status = response.status();
    let Some(pause) = pause else { return Ok(format!("{status} {}", response.text()?)) };
    sleep(pause);
    let mut response = io::BufReader::with_capacity(64 << 10, &mut response);
    Ok(format!("{status} {}", io::copy(&mut response, &mut io::sink())?))
}

fn hoard(url: &str, count: usize) -> Result<String> {
    let held = (0..count).map(|_| http::get(url).send()).collect::<Result<Vec<_>>>()?;
    let error = http::get(url).idle_timeout(Duration::from_millis(200)).send().err().ok_or("one more was sent")?;
    let answer = format!("{} {error}", held.len());
    drop(held);
    http::get(url).send().map(|_| answer)
}

fn leak(ctx: Context, name: &str) -> Result<String> {
    let value = ctx.secret(name)?;
    info!("logged {value}");
    let (start, end) = value.split_at(value.len() / 2);
    eprint!("printed {start}");
    eprintln!("{end}");
    println!("variable {}", std::env::var(name.to_uppercase())?);
    Ok(value)
}
