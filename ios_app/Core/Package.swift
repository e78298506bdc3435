// swift-tools-version:5.9
import PackageDescription

let package = Package(
  name: "DeployCore",
  platforms: [.iOS(.v16), .macOS(.v13)],
  products: [.library(name: "DeployCore", targets: ["DeployCore"])],
  targets: [
    .target(name: "DeployCore"),
    .testTarget(name: "DeployCoreTests", dependencies: ["DeployCore"]),
  ]
)
