//! The parts of the OpenAPI document that all routes share.

use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, ObjectBuilder, Ref, Required, ResponseBuilder, Type};

use super::idempotency;
use crate::store::Scope;
use crate::text::named;
use crate::web::error::ErrorBody;

#[derive(OpenApi)]
#[openapi(
    info(title = "gpugrade", description = "Runs, marks and students of one course."),
    servers((url = "/api/v1")),
    components(schemas(ErrorBody))
)]
struct Head;

pub fn head() -> openapi::OpenApi {
    let mut document = Head::openapi();
    document.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}

/// The scope, the errors, and for a write the idempotency key.
pub fn add_common_parts(document: &mut openapi::OpenApi, scope: Scope) {
    for item in document.paths.paths.values_mut() {
        for write in
            [&mut item.put, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            let key = ObjectBuilder::new()
                .schema_type(Type::String)
                .max_length(Some(idempotency::MAX_KEY_BYTES));
            let key = ParameterBuilder::new()
                .name(idempotency::HEADER)
                .parameter_in(ParameterIn::Header)
                .schema(Some(key));
            let key = key
                .required(Required::False)
                .description(Some("A repeat with the same key gets the first answer again."));
            write.parameters.get_or_insert_default().push(key.build().into());
            add_error(write, 409, "It can't be done now");
            add_error(write, 413, "The body is too large");
            add_error(write, 422, "A value can't be used");
        }
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
        {
            operation.security = Some(vec![SecurityRequirement::new("token", [named(scope)])]);
            add_error(operation, 400, "The request is malformed");
            add_error(operation, 401, "The token is missing, wrong or revoked");
            add_error(operation, 403, "The token's scope is too narrow");
            add_error(operation, 404, "Something that the request names doesn't exist");
            add_error(operation, 429, "Too many requests");
            add_error(operation, 503, "The server failed");
        }
    }
}

fn add_error(operation: &mut Operation, status: u16, description: &str) {
    let content = Content::new(Some(Ref::from_schema_name("ErrorBody")));
    let response =
        ResponseBuilder::new().description(description).content("application/json", content);
    operation.responses.responses.insert(status.to_string(), response.build().into());
}
