"""librdkafka's TLS settings as Python's own context, which is what aiokafka takes."""

import ssl
from collections.abc import Mapping
from pathlib import Path

from mhui_stream.errors import JobError


def tls_context(properties: Mapping[str, str]) -> ssl.SSLContext | None:
    """None unless the protocol has TLS. A file that cannot be used is an error that names its setting."""
    if "SSL" not in properties["security.protocol"]:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    verified = properties.get("enable.ssl.certificate.verification") != "false"
    context.check_hostname = verified and properties.get("ssl.endpoint.identification.algorithm") != "none"
    context.verify_mode = ssl.CERT_REQUIRED if verified else ssl.CERT_NONE
    if not properties.keys() & {"ssl.ca.location", "ssl.ca.pem"}:
        context.load_default_certs()
    for name, value in properties.items():
        try:
            match name:
                case "ssl.ca.location" if Path(value).is_dir():
                    context.load_verify_locations(capath=value)
                case "ssl.ca.location":
                    context.load_verify_locations(cafile=value)
                case "ssl.ca.pem":
                    context.load_verify_locations(cadata=value)
                case "ssl.crl.location":
                    context.load_verify_locations(cafile=value)
                    context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
                case "ssl.cipher.suites":
                    context.set_ciphers(value)
                case "ssl.certificate.location":
                    name += ", ssl.key.location or ssl.key.password"
                    # With no password at all, OpenSSL would stop to ask for one on the terminal.
                    password = properties.get("ssl.key.password", "")
                    context.load_cert_chain(value, properties["ssl.key.location"], password)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise JobError(f"kafka.{name} cannot be used (files must be PEM): {reason}") from None
    return context
