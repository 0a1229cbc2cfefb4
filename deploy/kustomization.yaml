# Postgres, the bucket and three secrets are yours to provide: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: furrow

resources:
  - namespace.yaml
  - coordinator.yaml
  - agent.yaml
  - network.yaml

# Set newName and newTag to where you pushed the Dockerfile's two targets.
images:
  - { name: furrow-coordinator, newName: registry.invalid/furrow-coordinator, newTag: 0.1.0 }
  - { name: furrow-agent, newName: registry.invalid/furrow-agent, newTag: 0.1.0 }

configMapGenerator:
  - name: coordinator
    literals:
      - FURROW_FILES=s3://furrow/files
      - FURROW_RETENTION=30d
      - AWS_REGION=us-east-1
