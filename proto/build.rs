//! Generates the Rust types from the `.proto` files, with the serde attributes for their JSON.

use std::error::Error;
use std::path::PathBuf;

use prost::Message;
use prost_types::FieldDescriptorProto;
use prost_types::field_descriptor_proto::{Label, Type};

/// Messages that never become JSON.
fn is_wire_only(message: &str) -> bool {
    ["Batch", "Notice", "ShadowRequest", "ShadowResponse", "VerifyRequest", "Event", "NoSnapshot"]
        .contains(&message)
        || message.starts_with("Subscribe")
        || message == "GetStatsRequest"
}

fn serde_adapter(field: &FieldDescriptorProto) -> Option<String> {
    Some(match (field.r#type(), field.label()) {
        (Type::Bytes, Label::Repeated) => "crate::json::hex_list".into(),
        (Type::Bytes, _) => "hex".into(),
        (Type::Uint64, _) => "crate::json::exact".into(),
        (Type::Enum, _) => format!("crate::json::Word::<{}>", field.type_name().rsplit('.').next()?),
        _ => return None,
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=arbiter");
    let files = protox::compile(["arbiter/v1/service.proto"], ["."])?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptor.bin"), files.encode_to_vec())?;

    let serde = "#[derive(serde::Serialize, serde::Deserialize)]";
    let mut builder = tonic_prost_build::configure()
        .btree_map(".")
        .boxed(".arbiter.v1.Notice.kind.ruled")
        .extern_path(".arbiter.v1.ShadowRequest", "crate::wire::ShadowRequest")
        .extern_path(".arbiter.v1.VerifyRequest", "crate::wire::VerifyRequest")
        .enum_attribute(".arbiter.v1.Event.kind", format!("{serde} #[serde(rename_all = \"snake_case\")]"));
    let messages = files.file.iter().flat_map(|file| &file.message_type);
    for message in messages.filter(|message| !is_wire_only(message.name())) {
        let path = format!(".arbiter.v1.{}", message.name());
        builder = builder.message_attribute(&path, format!("{serde} #[serde(default, deny_unknown_fields)]"));
        for field in &message.field {
            if let Some(adapter) = serde_adapter(field) {
                let attribute = format!("#[serde(with = \"{adapter}\")]");
                builder = builder.field_attribute(format!("{path}.{}", field.name()), attribute);
            }
        }
    }
    Ok(builder.compile_fds(files)?)
}
