//! `/v3/pipeline` and `/v3/cursor`.

use std::io::{self, Write};

use libsql_hrana::proto::{
    CloseStreamResp, CursorEntry, CursorReqBody, CursorRespBody, Error, ExecuteStreamResp, PipelineReqBody,
    PipelineRespBody, SequenceStreamResp, Stmt, StreamRequest, StreamResponse, StreamResult,
};

use crate::Access;
use crate::batch::Program;
use crate::filter::split;
use crate::http::{self, Lines, Rejection, Request};
use crate::listener::State;
use crate::streams::Stream;

/// An error ends the connection.
pub fn answer(state: &State, request: &Request, socket: &mut dyn Write) -> io::Result<()> {
    let answered = authenticate(state, request).and_then(|access| match request.route.as_str() {
        "POST /v3/pipeline" => pipeline(state, access, &request.body).map(|body| http::reply(socket, 200, &body)),
        "POST /v3/cursor" => cursor(state, access, &request.body, socket),
        _ => Err(Rejection { status: 404, body: String::new() }),
    });
    answered.unwrap_or_else(|Rejection { status, body }| http::reply(socket, status, &body))
}

fn authenticate(state: &State, request: &Request) -> Result<Access, Rejection> {
    if state.settings.tokens.is_empty() {
        return Ok(Access::Write);
    }
    let given = request.authorization.as_deref().and_then(|header| header.strip_prefix("Bearer "));
    let found = state.settings.tokens.iter().find(|(token, _)| Some(token.as_str()) == given);
    found.map(|(_, access)| *access).ok_or(Rejection::error(401, "Unauthorized: `The JWT is invalid`"))
}

fn pipeline(state: &State, access: Access, body: &[u8]) -> Result<String, Rejection> {
    let PipelineReqBody { baton, requests } = serde_json::from_slice(body).map_err(Rejection::violation)?;
    let mut stream = Some(state.streams.take(baton.as_deref(), &state.settings)?);
    let results = requests.into_iter().map(|request| perform(state, access, &mut stream, request));
    let results = results.collect::<Result<_, _>>()?;
    let baton = stream.map(|stream| state.streams.keep(stream, &state.settings));
    Ok(serde_json::to_string(&PipelineRespBody { baton, base_url: None, results }).unwrap())
}

fn perform(
    state: &State,
    access: Access,
    stream: &mut Option<Stream>,
    request: StreamRequest,
) -> Result<StreamResult, Rejection> {
    let open = stream.clone().ok_or(Rejection::violation("Stream for this baton was closed"))?;
    let database = open.lock().unwrap();
    let run = |statements: Result<Vec<Stmt>, Error>| match statements.and_then(Program::check) {
        Ok(program) if program.writes() && access == Access::Read => {
            Err(Rejection::error(403, "Authorization forbidden: no Write permission"))
        }
        program => Ok(program.and_then(|program| program.collect(&database, &state.settings))),
    };
    let response = match request {
        StreamRequest::Close(_) => {
            *stream = None;
            Ok(StreamResponse::Close(CloseStreamResp {}))
        }
        StreamRequest::Execute(request) => {
            run(Ok(vec![request.stmt]))?.map(|result| StreamResponse::Execute(ExecuteStreamResp { result }))
        }
        StreamRequest::Sequence(request) => {
            run(split(&request.sql.unwrap_or_default()))?.map(|_| StreamResponse::Sequence(SequenceStreamResp {}))
        }
        _ => return Err(Rejection::violation("the test server lacks this kind of request")),
    };
    Ok(response.map_or_else(|error| StreamResult::Error { error }, |response| StreamResult::Ok { response }))
}

fn cursor(state: &State, access: Access, body: &[u8], socket: &mut dyn Write) -> Result<io::Result<()>, Rejection> {
    let CursorReqBody { baton, batch } = serde_json::from_slice(body).map_err(Rejection::violation)?;
    let stream = state.streams.take(baton.as_deref(), &state.settings)?;
    let program = Program::check(batch.steps.into_iter().map(|step| step.stmt).collect());
    let program = program.map_err(|error| Rejection::error(500, &error.message))?;
    let database = stream.lock().unwrap();
    let baton = Some(state.streams.keep(stream.clone(), &state.settings));

    Ok(Lines::begin(socket).and_then(|mut lines| {
        lines.send(&CursorRespBody { baton, base_url: None })?;
        if program.writes() && access == Access::Read {
            // `sqld` checks this only once it has answered 200, and then can only break off.
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        program.stream(&database, &state.settings, &mut |entry| lines.send(&entry))?;
        lines.send(&CursorEntry::ReplicationIndex { replication_index: None })?;
        lines.end()
    }))
}
