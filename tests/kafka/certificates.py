"""A throwaway certificate authority."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def issue(folder, name, issuer=None, password=None):
    """Write NAME.crt and NAME.key, for 127.0.0.1. With no issuer it is an authority; returns it as one."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            issuer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(PEM))
    (folder / f"{name}.key").write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock))
    return subject, key


def revoke(folder, name, issuer, *holders):
    """Write NAME.crl, which revokes the holders' certificates."""
    now, day = datetime.now(UTC), timedelta(days=1)
    serials = [
        x509.load_pem_x509_certificate((folder / f"{each}.crt").read_bytes()).serial_number
        for each in holders
    ]
    revoked = [x509.RevokedCertificateBuilder(serial, now - day).build() for serial in serials]
    builder = x509.CertificateRevocationListBuilder(issuer[0], now - day, now + day, [], revoked)
    (folder / f"{name}.crl").write_bytes(builder.sign(issuer[1], hashes.SHA256()).public_bytes(PEM))
