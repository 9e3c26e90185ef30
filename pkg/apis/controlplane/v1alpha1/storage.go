package v1alpha1

// Storage describes the persistent volume that each replica gets.
type Storage struct {
	// The size of each volume, such as 8Gi. Raising it grows the volumes in place, if their StorageClass allows that. Once a
	// volume is bound, the size can fall only together with spec.hosting, in a tenant move.
	Size Size `json:"size,omitempty"`
	// The StorageClass of the volumes. Once a volume is bound, the class can change only together with spec.hosting, in a
	// tenant move.
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`
	// The maximum size of etcd's database. The default is a quarter of the volume's size, but at least 64Mi and at most 8Gi.
	Quota Size `json:"quota,omitempty"`
}

// Backups configures scheduled backups. They are written to one replica's volume, and can also be copied to S3.
type Backups struct {
	// The time between two backups, such as 6h. "0" turns scheduled backups off.
	Interval Duration `json:"interval,omitempty"`
	// The time between two verifications of the newest backup, which a CronJob does by running a copy of it: 1d, 7d, or minutes
	// or hours that divide an hour or a day, such as 6h. The default is 1d, and "0" turns them off.
	// +kubebuilder:validation:Pattern=`^(0|(1|2|3|4|5|6|10|12|15|20|30|60)m|(1|2|3|4|6|8|12|24)h|(1|7)d)$`
	VerifyInterval string `json:"verifyInterval,omitempty"`
	// The number of backups to keep.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Keep int32 `json:"keep,omitempty"`
	// The most space that backups may use on a volume.
	Space Size `json:"space,omitempty"`
	// Takes a backup before a new version first opens the data. The default is true.
	BeforeUpgrade *bool `json:"beforeUpgrade,omitempty"`
	// Lets the tenant's admin save a backup with `nacelle snapshot save --kubeconfig`. That gives the admin the tenant's CAs
	// and keys, including the key of a CA from ca.secretName.
	AllowRemote bool `json:"allowRemote,omitempty"`
	// Additional age public keys to encrypt backups to.
	// +kubebuilder:validation:items:Pattern=`^age1[a-z0-9]{58}$`
	Recipients []string `json:"recipients,omitempty"`
	// The S3 bucket to copy backups to.
	S3 S3 `json:"s3,omitzero"`
}

// S3 describes an S3 bucket for backups.
type S3 struct {
	// Where to copy backups, as s3://BUCKET/PREFIX. Give each tenant its own prefix.
	// +kubebuilder:validation:Pattern=`^s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9](/[^/\n]+)*/?$`
	URL string `json:"url,omitempty"`
	// The URL of the S3 service, such as https://s3.eu-west-1.amazonaws.com.
	// +kubebuilder:validation:Pattern=`^(https?://)?[^\s/@?#]+/?$`
	Endpoint string `json:"endpoint,omitempty"`
	// The bucket's region. By default it is taken from an AWS endpoint or from AWS_REGION, or else requested from the
	// service.
	// +kubebuilder:validation:Pattern=`^\S*$`
	Region string `json:"region,omitempty"`
	// A Secret in the pods' namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Pods that have an IAM role
	// need none; see serviceAccount.
	CredentialsSecret string `json:"credentialsSecret,omitempty"`
}

// Restore starts the control plane from a backup. Each backup is restored only once, so these fields can stay set.
type Restore struct {
	// The backup to restore: s3://BUCKET/PATH, or the path of a file in the pod of replica 0.
	// +kubebuilder:validation:Pattern=`^(s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9])?(/[^/\n]+)+$`
	From string `json:"from,omitempty"`
	// A Secret in the pods' namespace that decrypts the backup, with the key `key` or `passphrase`. The tenant's own backups
	// need none.
	KeySecret string `json:"keySecret,omitempty"`
	// Restores even if the tenant already has data. That data is moved aside on the volume.
	Force bool `json:"force,omitempty"`
}
