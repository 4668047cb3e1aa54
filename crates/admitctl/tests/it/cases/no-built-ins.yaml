deployment-mutate: {enabled: false}
deployment-validate: {enabled: false}
neoset-mutate: {enabled: false}
neoset-validate: {enabled: false}
nodemaintenance-validate: {enabled: false}
