//! The commands of a registry's user.

pub mod members;
pub mod tokens;

use skillpkg_formats::Result;

use crate::base::Context;
use crate::ops::accounts::Logout;

pub fn logout(context: &Context, request: Logout) -> Result<()> {
    let report = request.log_out(context)?;
    context.ui.status(match report.removed {
        true => format!("Logged out of {}", report.registry),
        false => format!("No token was stored for {}", report.registry),
    });
    context.ui.report(report);
    Ok(())
}
