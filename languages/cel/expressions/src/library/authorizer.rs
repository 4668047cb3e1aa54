//! Only an API server has an `authorizer`. These let a policy that uses it load, to be sent there.

use crate::Error;

overloads! { |meter|
    ".allowed" | ".errored" | ".error" | ".reason" [_] => Err::<bool, _>(Error::no_overload())?;
    ".check" | ".group" | ".name" | ".namespace" | ".path" | ".resource" | ".subresource"
        | ".fieldSelector" | ".labelSelector" [_, _] => Err::<bool, _>(Error::no_overload())?;
    ".serviceAccount" [_, _, _] => Err::<bool, _>(Error::no_overload())?;
}
